// RUN: opt --mlgo-add-reflection-map=included-field-attrs=my.name,my.alias
// RUN: opt --mlgo-add-reflection-map=included-field-attrs=my.name,my.alias --mlgo-add-reflection-map=included-field-attrs=my.name,my.alias
// RUN: opt --mlgo-add-reflection-map=included-field-attrs=my.name,my.alias --mlir-print-op-generic | opt
emitc.include <"string">

emitc.class @Model {
  emitc.field @both : i32 {my.alias = ["second"], my.name = ["first", "ignored"]}
  emitc.field @fallback : i32 {my.alias = ["a \22quote\22, a \\ and a \0A"], my.name = []}
  emitc.field @number : i32 {my.name = [7]}
  emitc.field @unnamed : i32
  emitc.func @execute() {
    return
  }
  emitc.field @late : i32 {my.name = ["zero\00byte"]}
}

emitc.class @NoFunctions {
  emitc.field @only : f32 {my.name = ["first"]}
}

emitc.class @NoKeys {
  emitc.field @unnamed : f32
}
