// RUN: ! opt --mlgo-add-reflection-map=included-field-attrs=my.name
emitc.class @Model {
  emitc.field @a : i32 {my.name = ["same"]}
  emitc.field @b : i32 {my.name = ["same"]}
}
