"""OTLP's frames with every record left as bytes, to regroup the records unchanged."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

# "name number type", where `*` marks a repeated field.
_MESSAGES = {
    "RawScope": "scope 1 bytes, records 2 *bytes, schema_url 3 bytes",
    "RawResource": "resource 1 bytes, scopes 2 *RawScope, schema_url 3 bytes",
    "Raw": "resources 1 *RawResource",
}


def _build():
    file = descriptor_pb2.FileDescriptorProto(name="view.proto", package="view", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=field_name, number=int(number), type=_Field.TYPE_BYTES)
            field.label = _Field.LABEL_REPEATED if kind.startswith("*") else _Field.LABEL_OPTIONAL
            if not kind.endswith("bytes"):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".view.{kind.lstrip('*')}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("view.Raw"))


Raw = _build()
