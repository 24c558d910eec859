//! What is settled on a statement's tokens, before it is parsed.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_types::{Error, Result, limits};

/// Lets `end` be a column's name wherever it closes no CASE, as it is in the buckets of `matches`. So may `cluster`
/// and `top` be, which only other dialects' clauses would need.
pub fn free_names(tokens: &mut [TokenWithSpan]) {
    let (mut open_cases, mut qualified) = (0_usize, false);
    for token in tokens {
        if let Token::Word(word) = &mut token.token {
            match word.keyword {
                Keyword::CASE if !qualified => open_cases += 1,
                Keyword::END if qualified || open_cases == 0 => word.keyword = Keyword::NoKeyword,
                Keyword::END => open_cases -= 1,
                Keyword::CLUSTER | Keyword::TOP => word.keyword = Keyword::NoKeyword,
                _ => {}
            }
        }
        qualified = token.token == Token::Period;
    }
}

pub fn too_deep() -> Error {
    Error::limit("the query is nested too deeply").fix("name its parts with WITH")
}

/// Refuses a chain of operators so long that its tree would overflow the stack. The parser limits only nesting.
pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    // The operators in the current item of each open list, and the operators between tables.
    let (mut chains, mut between_tables) = (vec![0], 0);
    for token in tokens {
        let innermost = chains.len() - 1;
        match &token.token {
            Token::LParen => chains.push(0),
            Token::RParen if innermost > 0 => drop(chains.pop()),
            Token::Comma => chains[innermost] = 0,
            Token::Word(word) => match word.keyword {
                Keyword::WHEN | Keyword::SELECT => chains[innermost] = 0,
                Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::JOIN => between_tables += 1,
                Keyword::AND | Keyword::OR | Keyword::IS | Keyword::IN | Keyword::LIKE => chains[innermost] += 1,
                _ => {}
            },
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Period => {}
            _ => chains[innermost] += 1,
        }
        if chains[chains.len() - 1].max(between_tables) > limits::SQL_OPERATORS {
            let cause = format!("the query has a chain of more than {} operators", limits::SQL_OPERATORS);
            return Err(Error::limit(cause).fix("use IN, or join with a table of the values"));
        }
    }
    Ok(())
}
