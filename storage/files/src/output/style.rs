//! How each text format spells text, floats and nulls.

use std::io::Write;

const IN_MEMORY: &str = "writing to memory does not fail";

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Csv {
        separator: u8,
    },
    /// CSV in which no text can be taken for a formula.
    Spreadsheet,
    Json,
    Table,
    ExactTable,
}

impl Style {
    pub fn text(self, text: &str, out: &mut Vec<u8>) {
        match self {
            // Empty text is quoted, which tells it from a null.
            Self::Csv { separator }
                if text.is_empty() || text.bytes().any(|byte| byte == separator || b"\"\n\r".contains(&byte)) =>
            {
                write!(out, "\"{}\"", text.replace('"', "\"\"")).expect(IN_MEMORY);
            }
            Self::Csv { .. } => out.extend_from_slice(text.as_bytes()),
            Self::Spreadsheet => {
                let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
                Self::Csv { separator: b',' }.text(&format!("{guard}{text}"), out);
            }
            Self::Json => serde_json::to_writer(out, text).expect(IN_MEMORY),
            Self::Table | Self::ExactTable => text.chars().for_each(|letter| {
                // Besides control characters, the marks that turn the direction of text would garble a terminal.
                let garbles =
                    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                if garbles && (self, letter) != (Self::ExactTable, '\n') {
                    write!(out, "{}", letter.escape_default()).expect(IN_MEMORY);
                } else {
                    out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }),
        }
    }

    pub fn null(self, out: &mut Vec<u8>) {
        match self {
            Self::Json => out.extend_from_slice(b"null"),
            Self::ExactTable => out.extend_from_slice(b"NULL"),
            Self::Csv { .. } | Self::Spreadsheet | Self::Table => {}
        }
    }

    #[inline]
    pub fn float<F: zmij::Float + Into<f64> + Copy>(self, float: F, out: &mut Vec<u8>) {
        let value: f64 = float.into();
        match self {
            // JSON has no such numbers, and a null would lose them.
            Self::Json if value.is_nan() => self.text("NaN", out),
            Self::Json if value.is_infinite() => self.text(if value < 0.0 { "-Infinity" } else { "Infinity" }, out),
            Self::Table if value != 0.0 && !(1e-4..1e15).contains(&value.abs()) => {
                write!(out, "{value:.2e}").expect(IN_MEMORY);
            }
            Self::Table => write!(out, "{value:.6}").expect(IN_MEMORY),
            _ => out.extend_from_slice(zmij::Buffer::new().format(float).as_bytes()),
        }
    }
}
