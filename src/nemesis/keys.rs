//! Structs whose fields are the keys of a step: listing the keys, reading them and writing them.

use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize};
use serde_path_to_error::Segment;
use toml::Table;

use crate::config_error::{Checked, Problem};

/// Reads the keys that `T` has, and ignores the others. An error names the key that is wrong.
pub(super) fn read<T: DeserializeOwned>(table: &Table) -> Checked<T> {
    serde_path_to_error::deserialize(toml::Value::Table(table.clone())).map_err(|error| {
        let key = error.path().iter().next().map(Segment::to_string).unwrap_or_default();
        (key, Problem::Invalid(error.inner().message().to_owned()))
    })
}

/// The keys that have a value.
pub(super) fn write(keys: &impl Serialize) -> Table {
    Table::try_from(keys).expect("a step's keys hold only what TOML can")
}

/// The names of the keys of the struct `T`.
pub(super) fn names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names: &[&str] = &[];
    // This always fails, since the deserializer has no data to give.
    let _ = T::deserialize(FieldNames(&mut names));
    names
}

/// A deserializer that only notes the field names which a derived `Deserialize` passes to it.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
