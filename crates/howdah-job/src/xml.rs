//! Hadoop's configuration files.

use roxmltree::{Document, Node};

use crate::{Properties, UsageError};

impl Properties {
    /// Reads the text of a `-conf` file: `<property>` elements in a `<configuration>`.
    pub fn from_xml(text: &str) -> Result<Self, UsageError> {
        let document =
            Document::parse(text).map_err(|error| UsageError(format!("bad XML: {error}")))?;
        let fault = |node: Node, what: &str| {
            let line = document.text_pos_at(node.range().start).row;
            UsageError(format!("line {line}: <{}> {what}", node.tag_name().name()))
        };
        let root = document.root_element();
        if !root.has_tag_name("configuration") {
            return Err(fault(root, "should be <configuration>"));
        }
        let mut properties = Self::new();
        for node in root.children().filter(Node::is_element) {
            if !node.has_tag_name("property") {
                return Err(fault(node, "is not supported; give each file its own -conf"));
            }
            let name = part(node, "name").filter(|name| !name.trim().is_empty());
            let name = name.ok_or_else(|| fault(node, "has no <name>"))?;
            if let Some(value) = part(node, "value") {
                properties.set(&name, value);
            }
        }
        Ok(properties)
    }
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

    #[test]
    fn a_file_saved_on_windows_is_read() {
        let text = "\u{feff}<?xml version=\"1.0\"?>\r\n<configuration>\r\n\
            <property><name>\r\n io.sort.mb </name><value>1<!-- or more -->0</value></property>\r\n\
            <property><name>a</name><value> &amp;<![CDATA[<]]> </value></property>\r\n\
            <property name='b' value='2'/></configuration>";
        let expected = [("mapreduce.task.io.sort.mb", "10"), ("a", " &< "), ("b", "2")];
        assert_eq!(Properties::from_xml(text).unwrap(), expected.into());
    }

    #[test]
    fn faults_are_named() {
        for (text, cause) in [
            ("a=b", "bad XML"),
            ("<project/>", "<project> should be <configuration>"),
            ("<configuration>\n<property/></configuration>", "line 2: <property> has no <name>"),
            ("<configuration><include/></configuration>", "<include> is not supported"),
        ] {
            assert!(Properties::from_xml(text).unwrap_err().0.contains(cause), "{text}");
        }
    }
}
