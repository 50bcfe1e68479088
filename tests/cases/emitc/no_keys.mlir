// RUN: opt --mlgo-add-reflection-map=included-field-attrs=my.name
// RUN: opt
// With no map to add, there are no includes to add either.
emitc.class @NoKeys {
  emitc.field @unnamed : f32 {my.other = ["other"]}
}
