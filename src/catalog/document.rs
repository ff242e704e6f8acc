//! A small JSON document, as a tree.

use crate::error::{Error, Result, error};
use crate::functions::semistructured::json::{Parsed, Parser, Syntax, Token, write_string};

pub enum Node {
    Null,
    /// A number or a boolean, as it is written.
    Word(String),
    Text(String),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

fn damaged(expected: &str) -> Error {
    error!(WAREHOUSE_UNAVAILABLE, "it is damaged: {expected} is missing")
}

impl Node {
    pub fn parse(text: &str) -> Result<Node> {
        let mut parser = Parser::new(text, Syntax::default());
        match Node::read(&mut parser) {
            Ok(node) if parser.is_done() => Ok(node),
            _ => Err(error!(WAREHOUSE_UNAVAILABLE, "it is not valid JSON at byte {}", parser.position())),
        }
    }

    fn read(parser: &mut Parser) -> Parsed<Node> {
        let mut scratch = String::new();
        Ok(match parser.token()? {
            Token::Null => Node::Null,
            Token::Boolean(value) => Node::word(value),
            Token::Integer(number) | Token::Real(number) => Node::word(number),
            Token::String(quoted) => Node::text(quoted.text(&mut scratch)),
            Token::Array => {
                let mut items = Vec::new();
                while parser.next_element()? {
                    items.push(Node::read(parser)?);
                }
                Node::List(items)
            }
            Token::Object => {
                let mut members = Vec::new();
                while let Some(key) = parser.next_key()? {
                    members.push((key.text(&mut scratch).to_string(), Node::read(parser)?));
                }
                Node::Object(members)
            }
        })
    }

    /// Each item of a list gets a line of its own.
    pub fn write(&self, depth: usize, out: &mut String) {
        match self {
            Node::Null => out.push_str("null"),
            Node::Word(word) => out.push_str(word),
            Node::Text(text) => write_string(text, out),
            Node::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.extend([if index > 0 { ",\n" } else { "\n" }, &"  ".repeat(depth + 1)]);
                    item.write(depth + 1, out);
                }
                out.push(']');
            }
            Node::Object(members) => {
                out.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.push_str(if index > 0 { ", " } else { "" });
                    write_string(key, out);
                    out.push_str(": ");
                    value.write(depth, out);
                }
                out.push('}');
            }
        }
    }

    pub fn word(value: impl ToString) -> Node {
        Node::Word(value.to_string())
    }

    pub fn text(value: impl Into<String>) -> Node {
        Node::Text(value.into())
    }

    pub fn optional(value: &Option<String>) -> Node {
        value.as_ref().map_or(Node::Null, Node::text)
    }

    pub fn list<T>(items: impl IntoIterator<Item = T>, node: impl Fn(T) -> Node) -> Node {
        Node::List(items.into_iter().map(node).collect())
    }

    /// Members that are null are left out.
    pub fn object<K: Into<String>>(members: impl IntoIterator<Item = (K, Node)>) -> Node {
        let members = members.into_iter().filter(|(_, value)| !matches!(value, Node::Null));
        Node::Object(members.map(|(key, value)| (key.into(), value)).collect())
    }

    /// A member that is left out is null.
    pub fn get(&self, key: &str) -> &Node {
        let Node::Object(members) = self else { return &Node::Null };
        members.iter().find(|(known, _)| known == key).map_or(&Node::Null, |(_, value)| value)
    }

    pub fn if_present<T>(&self, read: impl FnOnce(&Node) -> Result<T>) -> Result<Option<T>> {
        if let Node::Null = self { Ok(None) } else { read(self).map(Some) }
    }

    pub fn to_text(&self) -> Result<String> {
        if let Node::Text(text) = self { Ok(text.clone()) } else { Err(damaged("a string")) }
    }

    pub fn to_word<T: std::str::FromStr>(&self) -> Result<T> {
        let Node::Word(word) = self else { return Err(damaged("a number or a boolean")) };
        word.parse().map_err(|_| damaged("a number or a boolean"))
    }

    pub fn to_list<T>(&self, read: impl FnMut(&Node) -> Result<T>) -> Result<Vec<T>> {
        if let Node::List(items) = self { items.iter().map(read).collect() } else { Err(damaged("a list")) }
    }

    pub fn to_pairs<C: FromIterator<(String, String)>>(&self) -> Result<C> {
        let Node::Object(members) = self else { return Err(damaged("an object")) };
        members.iter().map(|(key, value)| Ok((key.clone(), value.to_text()?))).collect()
    }
}
