//! Modules, and what stands directly in them: functions, variables and entry points.

use rustc_hash::FxHashSet;

use super::*;
use crate::spirv::{LinkageAttributes, Vce};

ops! {
    OPS;

    /// What becomes one binary.
    SpirvModule = "spirv.module" ()
        attrs(addressing_model: EnumAttr<AddressingModel>, memory_model: EnumAttr<MemoryModel>)
        optional(vce_triple: Vce, sym_name: SymbolNameAttr) regions(body: MAYBE_EMPTY)
        { traits: ISOLATED | NO_REGION_ARGUMENTS | NO_TERMINATOR | SYMBOL | SYMBOL_TABLE,
          parse: syntax::parse_module, print: syntax::print_module, verify: verify_module,
          verify_symbols: verify_entry_points }

    /// A function with at most one result.
    Func = "spirv.func" ()
        attrs(sym_name: SymbolNameAttr, function_type: FunctionTypeAttr, function_control: EnumAttr<FunctionControl>)
        optional(arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>,
            linkage_attributes: LinkageAttributes)
        regions(body: ANY_REGION)
        { traits: FUNCTION | ISOLATED | ALLOCATION_SCOPE, parse: syntax::parse_func, print: syntax::print_func,
          verify: verify_func }

    /// Prints scalars by a format of C. A module that was read to be run has it for `debugPrintfEXT`, and it cannot be
    /// written. MLIR 22 lacks this op.
    DebugPrintf = "spirv.DebugPrintf" (values[*]: LANE) attrs(format: StrAttr)
        { syntax: "$format attr-dict (`,` $values^ `:` type($values))?" }

    /// A variable outside any function; `ty` is the pointer to it. With the unit attribute
    /// [`ZERO_INITIALIZED`], it starts as all zeros.
    GlobalVariable = "spirv.GlobalVariable" () attrs(sym_name: SymbolNameAttr, ty = "type": TypeAttr)
        optional(initializer: FlatSymbolRefAttr, location: I32Attr, binding: I32Attr, descriptor_set: I32Attr,
                 built_in: StrAttr, linkage_attributes: LinkageAttributes)
        { traits: SYMBOL, parse: syntax::parse_global, print: syntax::print_global, verify: verify_global,
          verify_symbols: verify_initializer }

    /// The pointer to a global variable.
    AddressOf = "spirv.mlir.addressof" () -> (pointer: POINTER) attrs(variable: FlatSymbolRefAttr)
        { traits: PURE, syntax: "$variable attr-dict `:` type($pointer)", names: name_address,
          verify: verify_in_function,
          verify_symbols: verify_address }

    /// Makes a function an entry point, and lists the global variables of its interface.
    EntryPoint = "spirv.EntryPoint" ()
        attrs(execution_model: EnumAttr<ExecutionModel>, function = "fn": FlatSymbolRefAttr,
            interface: ArrayOf<FlatSymbolRefAttr>)
        { parse: syntax::parse_entry_point, print: syntax::print_entry_point, verify: verify_in_module }

    /// Sets a mode of an entry point, such as its workgroup size.
    ExecutionModeOp = "spirv.ExecutionMode" ()
        attrs(function = "fn": FlatSymbolRefAttr, execution_mode: EnumAttr<ExecutionMode>, values: ArrayOf<I32Attr>)
        { parse: syntax::parse_execution_mode, print: syntax::print_execution_mode, verify: verify_in_module }

    /// Sets a mode whose operands are specialization constants. MLIR 22 lacks this op.
    ExecutionModeId = "spirv.ExecutionModeId" ()
        attrs(function = "fn": FlatSymbolRefAttr, execution_mode: EnumAttr<ExecutionMode>,
            values: ArrayOf<FlatSymbolRefAttr>)
        { syntax: "$function $execution_mode $values attr-dict", verify: verify_in_module,
          verify_symbols: verify_mode_ids }
}

/// On a module that was read to be run: for each struct that has names, an array of its type, its own name and those
/// of its members.
pub const STRUCT_NAMES: Key = Key::new("struct_names");

/// On such a module: for each specialization constant that has become a constant, an array of its id, name and value.
pub const FROZEN_CONSTANTS: Key = Key::new("frozen_constants");

/// Marks a global variable whose initializer is `OpConstantNull`.
pub const ZERO_INITIALIZED: Key = Key::new("zero_initialized");

impl GlobalVariable {
    /// The type of the pointer to the variable.
    pub fn pointer(self, m: &Module) -> PointerType {
        as_pointer(m, self.ty(m)).expect("a verified global variable has a pointer type")
    }
}

fn name_address(m: &Module, op: AddressOf, hints: &mut NameHints) {
    hints.suggest(op.pointer(m), format!("{}_addr", m.str(op.variable(m))));
}

fn verify_module(m: &Module, module: Op) -> Result<()> {
    let is_ours = |op| m.def(op).name.starts_with("spirv.");
    for op in m.children(module) {
        ensure!(m, op, is_ours(op), "is in a 'spirv.module', which can only contain spirv.* ops");
        let Some(function) = m.cast::<Func>(op) else { continue };
        let is_imported = function.linkage_attributes(m).is_some_and(|it| it.linkage_type == LinkageType::Import);
        ensure!(
            m,
            op,
            is_imported || m.entry_block(function.body(m)).is_some(),
            "is in a 'spirv.module', which cannot contain external functions without 'Import' linkage_attributes"
        );
        if let Some(foreign) = m.children(op).find(|&inner| !is_ours(inner)) {
            return Err(m.op_error(foreign, "is in a function of a 'spirv.module', which can only contain spirv.* ops"));
        }
    }
    Ok(())
}

fn verify_entry_points(m: &Module, module: Op, symbols: &mut SymbolTables) -> Result<()> {
    let mut seen = FxHashSet::default();
    for entry in m.children(module).filter_map(|op| m.cast::<EntryPoint>(op)) {
        let mut kind_of = |name| symbols.lookup(m, entry.0, &[name]).map(|symbol| m.kind(symbol));
        let function = entry.function(m);
        ensure!(
            m,
            entry,
            kind_of(function) == Some(Func::KIND),
            "function '{}' not found in 'spirv.module'",
            m.str(function)
        );
        for name in entry.interface(m) {
            ensure!(
                m,
                entry,
                kind_of(name) == Some(GlobalVariable::KIND),
                "expected @{} to be a spirv.GlobalVariable",
                m.str(name)
            );
        }
        ensure!(
            m,
            entry,
            seen.insert((function, entry.execution_model(m))),
            "is a duplicate of a previous entry point"
        );
    }
    Ok(())
}

fn verify_func(m: &Module, op: Func) -> Result<()> {
    let results = m.as_function(op.function_type(m)).map_or(0, |it| it.results.len());
    ensure!(m, op, results <= 1, "cannot have more than one result");
    function::verify_body(m, op.0)?;
    verify_in_module(m, op.0)
}

fn verify_global(m: &Module, op: GlobalVariable) -> Result<()> {
    let storage = as_pointer(m, op.ty(m)).ok_or_else(|| m.op_error(op, "result must be of a !spirv.ptr type"))?.storage;
    ensure!(
        m,
        op,
        !matches!(storage, StorageClass::Generic | StorageClass::Function),
        "storage class cannot be '{}'",
        storage.name()
    );
    verify_in_module(m, op.0)
}

fn verify_initializer(m: &Module, op: GlobalVariable, symbols: &mut SymbolTables) -> Result<()> {
    let is_valid = op
        .initializer(m)
        .is_none_or(|name| symbols.lookup(m, op.0, &[name]).is_some_and(|it| spec_constant_type(m, it).is_some()));
    ensure!(m, op, is_valid, "initializer must be result of a spirv.SpecConstant or spirv.SpecConstantComposite op");
    Ok(())
}

fn verify_address(m: &Module, op: AddressOf, symbols: &mut SymbolTables) -> Result<()> {
    let variable = symbols.lookup(m, op.0, &[op.variable(m)]).and_then(|symbol| m.cast::<GlobalVariable>(symbol));
    let variable = variable.ok_or_else(|| m.op_error(op, "expected spirv.GlobalVariable symbol"))?;
    ensure!(
        m,
        op,
        variable.ty(m) == m.ty(op.pointer(m)),
        "result type mismatch with the referenced global variable's type"
    );
    Ok(())
}

fn verify_mode_ids(m: &Module, op: ExecutionModeId, symbols: &mut SymbolTables) -> Result<()> {
    for name in op.values(m) {
        let is_constant = symbols.lookup(m, op.0, &[name]).is_some_and(|symbol| m.is::<SpecConstant>(symbol));
        ensure!(m, op, is_constant, "expected @{} to be a spirv.SpecConstant", m.str(name));
    }
    Ok(())
}
