"""A tiny model with its tokenizer, and data in which each sample has a word of its own."""

import json

import tokenizers
import transformers
from transformers import Qwen3Config, Qwen3ForCausalLM

SAMPLES = 45
VOCABULARY = 64
WORDS = ["<end>", "<unknown>", "<start>", "user", "assistant", "question", "answer", "think"]
MARKS = range(len(WORDS), len(WORDS) + SAMPLES)
WORDS += [f"mark{number}" for number in range(SAMPLES)]
# As Qwen3's does, it writes the last answer unlike the earlier ones.
CHAT_TEMPLATE = (
    "{% for turn in messages %}<start> {{ turn.role }} "
    "{% if loop.last and turn.role == 'assistant' %}think {% endif %}"
    "{{ turn.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<start> assistant {% endif %}"
)


def text(number: int) -> str:
    return f"mark{number}" + " answer" * (number % 7)


def chat(number: int) -> list[dict[str, str]]:
    earlier = ["question assistant", "answer"] * (number % 2)
    turns = enumerate([*earlier, "question", text(number)])
    return [{"role": ("user", "assistant")[at % 2], "content": content} for at, content in turns]


def write_model_and_data() -> None:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "head_dim": 8, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    Qwen3ForCausalLM(Qwen3Config(vocab_size=VOCABULARY, **sizes, **heads)).save_pretrained("tiny")
    numbers = {word: number for number, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, unk_token="<unknown>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<start>", eos_token="<end>", chat_template=CHAT_TEMPLATE
    ).save_pretrained("tiny")
    for path, column, sample in (("texts.jsonl", "text", text), ("chats.jsonl", "messages", chat)):
        with open(path, "w") as lines:
            lines.writelines(json.dumps({column: sample(at)}) + "\n" for at in range(SAMPLES))
