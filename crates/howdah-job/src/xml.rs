//! Hadoop's configuration files.

use anyhow::{Context, Result, bail};
use roxmltree::{Document, Node, ParsingOptions};

use crate::Properties;

/// Reads the file that an `<xi:include>` names; `None` if there is no such file.
type Include<'a> = dyn FnMut(&str) -> Result<Option<Properties>> + 'a;

impl Properties {
    /// Reads the text of a site file or a `-conf` file: `<property>` elements in a
    /// `<configuration>`. `include` is given the `href` of each `<xi:include>`.
    pub fn from_xml(text: &str, include: &mut Include) -> Result<Self> {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(text, options).context("bad XML")?;
        let root = document.root_element();
        // An included file may be one bare property.
        if !root.has_tag_name("configuration") && !root.has_tag_name("property") {
            bail!("{} should be <configuration>", place(root));
        }
        let mut properties = Self::new();
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            match node.tag_name().name() {
                "configuration" | "fallback" => {
                    pending.extend(node.children().rev().filter(Node::is_element));
                }
                "property" => properties.read_property(node)?,
                "include" => {
                    let href = node.attribute("href");
                    let href = href.with_context(|| format!("{} has no href", place(node)))?;
                    let failed = || format!("{} cannot read {href}", place(node));
                    let fallback = node.children().find(|child| child.has_tag_name("fallback"));
                    match (include(href).with_context(failed)?, fallback) {
                        (Some(included), _) => properties.merge(included),
                        (None, Some(fallback)) => pending.push(fallback),
                        (None, None) => bail!("{}: there is no such file", failed()),
                    }
                }
                _ => bail!("{} should be <property>", place(node)),
            }
        }
        Ok(properties)
    }

    fn read_property(&mut self, node: Node) -> Result<()> {
        let value = part(node, "value");
        let Some(name) = part(node, "name").filter(|name| !name.trim().is_empty()) else {
            // Sites leave empty elements behind when they comment a property out.
            return value.map_or(Ok(()), |_| bail!("{} has no <name>", place(node)));
        };
        value.into_iter().for_each(|value| self.set(&name, value));
        if part(node, "final").is_some_and(|text| text.trim() == "true") {
            self.make_final(&name);
        }
        Ok(())
    }
}

fn place(node: Node) -> String {
    let line = node.document().text_pos_at(node.range().start).row;
    format!("line {line}: <{}>", node.tag_name().name())
}

/// The text of a child element, or of the attribute that may stand for it.
fn part(property: Node, tag: &str) -> Option<String> {
    let Some(child) = property.children().find(|child| child.has_tag_name(tag)) else {
        return property.attribute(tag).map(str::to_owned);
    };
    Some(child.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Properties> {
        Properties::from_xml(text, &mut |_| Ok(None))
    }

    #[test]
    fn a_final_value_stands() {
        let text = "<configuration><property name='io.sort.mb' value='1' final='true'/>\
            <property><name>unset</name><final>true</final></property></configuration>";
        let mut properties = read(text).unwrap();
        properties.merge([("mapreduce.task.io.sort.mb", "1"), ("unset", "2")].into());
        assert_eq!(properties.overruled().collect::<Vec<_>>(), ["unset"]);
        properties.set("io.sort.mb", "3");
        assert_eq!(properties.iter().collect::<Vec<_>>(), [(crate::property::SORT_MB, "1".into())]);
    }

    #[test]
    fn a_file_saved_on_windows_is_read() {
        let text = "\u{feff}<?xml version=\"1.0\"?>\r\n<configuration>\r\n\
            <property><name>\r\n io.sort.mb </name><value>1<!-- or more -->0</value></property>\r\n\
            <property><name>a</name><value> &amp;<![CDATA[<]]> </value></property>\r\n\
            <property name='b' value='2'/></configuration>";
        let expected = [("mapreduce.task.io.sort.mb", "10"), ("a", " &< "), ("b", "2")];
        assert_eq!(read(text).unwrap(), expected.into());
    }

    #[test]
    fn faults_are_named() {
        for (text, cause) in [
            ("a=b", "bad XML"),
            ("<project/>", "<project> should be <configuration>"),
            (
                "<configuration>\n<property value='1'/></configuration>",
                "line 2: <property> has no <name>",
            ),
            ("<configuration><include href='a'/></configuration>", "cannot read a"),
        ] {
            assert!(read(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
