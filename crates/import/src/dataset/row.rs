//! Which of a row's columns make its sample. The names are those of TRL's dataset formats, and of
//! the Alpaca and ShareGPT formats as LLaMA-Factory reads them.

/// What a chat template puts around a message, as ChatML and Llama 3's do.
const TOKENS_AROUND_TURN: f64 = 5.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Text,
    Chats,
    Completions,
    Preferences,
    /// Already tokenised, so the lengths are exact.
    TokenIds,
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Chats => "chats",
            Self::Completions => "prompts and completions",
            Self::Preferences => "preference pairs",
            Self::TokenIds => "token ids",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Column {
    Text,
    Chat,
    Prompt,
    /// What comes with a prompt or a chat.
    Context,
    Answer,
    Chosen,
    Rejected,
    TokenIds,
}

impl Column {
    pub fn named(name: &str) -> Option<Self> {
        const NAMES: [(Column, &[&str]); 8] = [
            (Column::Text, &["text", "content"]),
            (Column::Chat, &["messages", "conversations", "conversation"]),
            (Column::Prompt, &["prompt", "instruction", "input", "question", "query", "problem"]),
            (Column::Answer, &["completion", "output", "response", "answer", "solution"]),
            (Column::Chosen, &["chosen"]),
            (Column::Rejected, &["rejected"]),
            (Column::Context, &["system", "system_prompt", "context", "history", "tools"]),
            (Column::TokenIds, &["input_ids"]),
        ];
        let is_name = |own: &&str| own.eq_ignore_ascii_case(name.trim_ascii());
        let found = NAMES.iter().find(|(_, names)| names.iter().any(is_name));
        found.map(|(column, _)| *column)
    }
}

/// How much a cell holds.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub tokens: f64,
    /// Its messages, where it holds any.
    pub turns: f64,
}

impl Size {
    pub fn of(tokens: f64) -> Self {
        Self { tokens, turns: 0.0 }
    }

    pub fn add(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.turns += other.turns;
    }

    /// Bare text counts as one message.
    fn in_template(self) -> f64 {
        let least = f64::from(self.tokens > 0.0);
        self.tokens + TOKENS_AROUND_TURN * self.turns.max(least)
    }
}

/// The size of each [`Column`] that a row has.
#[derive(Default)]
pub struct Row([Option<Size>; 8]);

impl Row {
    pub fn add(&mut self, column: Column, size: Size) {
        self.0[column as usize].get_or_insert_default().add(size);
    }

    /// Whether its columns would make a sample, were they filled.
    pub fn has_keys_of_sample(&self) -> bool {
        Self(self.0.map(|size| size.map(|_| Size::of(1.0)))).sample().is_some()
    }

    /// Its form and its tokens. Datasets often hold one sample in two forms, so only one is counted.
    pub fn sample(&self) -> Option<(Form, f64)> {
        let sizes = self.0.map(Option::unwrap_or_default);
        let [text, chat, prompt, context, answer, chosen, rejected, ids] = sizes;
        let has = |size: Size| size.tokens > 0.0;
        let asked = context.tokens + if has(chat) { chat } else { prompt }.in_template();
        Some(if has(ids) {
            (Form::TokenIds, ids.tokens)
        } else if has(chosen) && has(rejected) {
            // A pair is padded to its longer side. A side of several messages holds the prompt too.
            let longer = chosen.in_template().max(rejected.in_template());
            (Form::Preferences, longer + if chosen.turns > 1.0 { 0.0 } else { asked })
        } else if has(chat) {
            (Form::Chats, asked)
        } else if has(prompt) && has(answer) {
            (Form::Completions, asked + answer.in_template())
        } else if has(text) {
            // With its end-of-text token.
            (Form::Text, text.tokens + 1.0)
        } else {
            return None;
        })
    }
}
