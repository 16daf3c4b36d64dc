"""What train.py teaches of a chat, under small templates with the habits of real ones."""

import runpy
from typing import Any

import tokenizers
import transformers
from case import same

SPECIAL = ["<eos>", "<user>", "<assistant>", "<tool>", "<call>", "<quote>", "<end>"]
WORDS = [*SPECIAL, "?", "ask", "plan", "weather", "city", "Paris", "sunny", "fine"]
CALLS = (
    "{% for call in turn.tool_calls %}<call> {{ call.function.name }} "
    "{% for key, value in call.function.arguments | dictsort %}"
    "{{ key }} <quote> {{ value }} <quote> {% endfor %}{% endfor %}"
)
CALL = {"function": {"name": "weather", "arguments": {"city": "Paris"}}}
ASK = {"role": "user", "content": "ask"}
ANSWER = {"role": "assistant", "content": "fine"}
RESULT = {"role": "tool", "content": "sunny"}
CALLED = "<call> weather city <quote> Paris <quote>"


def calling(content: str) -> dict[str, Any]:
    return {"role": "assistant", "content": content, "tool_calls": [CALL]}


def check_labels() -> None:
    chat_sample = runpy.run_path("train.py")["chat_sample"]
    numbers = {word: number for number, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens(SPECIAL)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<eos>")

    def taught(body: str, *turns: dict[str, Any]) -> str:
        tokenizer.chat_template = (
            "{% for turn in messages %}<{{ turn.role }}> " + body + "{% endfor %}"
            "{% if add_generation_prompt %}<assistant> {% endif %}"
        )
        _, labels = chat_sample(tokenizer, [ASK, *turns], None)
        return " ".join(WORDS[label] for label in labels if label >= 0)

    # As in Gemma 4 and Mistral, a call holds special tokens.
    closed = "{{ turn.content }} " + CALLS + "<end> "
    same(call=(taught(closed, calling(""), RESULT, ANSWER), f"{CALLED} <end> fine <end>"))
    same(last_call=(taught(closed, calling("plan")), f"plan {CALLED} <end>"))

    # As in GLM, only the next role ends a turn.
    unclosed = "{{ turn.content }} {% if turn.tool_calls %}{{ turn.tool_calls[0].function"
    unclosed += ".arguments.values() | join(' x') }} {% endif %}"
    same(open_answer=(taught(unclosed, ANSWER), "fine <user>"))
    same(open_call=(taught(unclosed, calling("")), "Paris <tool>"))

    # As in gpt-oss, what came with a call is left out once there is an answer.
    forgets = "{% if not turn.tool_calls or messages | length < 4 %}{{ turn.content }} {% endif %}"
    forgotten = taught(forgets + CALLS + "<end> ", calling("plan"), RESULT, ANSWER)
    same(forgotten=(forgotten, f"{CALLED} <end> fine <end>"))

    try:
        taught("{{ turn.content }} <end> ", calling(""))
    except ValueError:
        return
    raise AssertionError("a template without tool calls taught an empty answer")
