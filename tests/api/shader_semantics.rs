//! What small shaders compute, and what the interpreter finds in them.

use spirula::backend::spirv;
use spirula::{Kernels, Options, device};

use crate::shaders::harness::round_trip;
use crate::shaders::{assert_valid, glslang, through};
use crate::support::has;

/// A shader of eight threads, whose one buffer is `d`, and in whose `main` the thread is `t`.
pub fn shader(declarations: &str, main: &str) -> Vec<u32> {
    let extensions = ["basic", "ballot", "arithmetic"].map(|it| format!("KHR_shader_subgroup_{it}"));
    let others = ["KHR_memory_scope_semantics", "EXT_shared_memory_block", "EXT_expect_assume"].map(String::from);
    let extensions: String =
        extensions.iter().chain(&others).map(|it| format!("#extension GL_{it} : enable\n")).collect();
    let source = format!(
        "#version 450\n{extensions}{declarations}
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer D {{ uint d[]; }};
        void main() {{ uint t = gl_LocalInvocationID.x;\n{main} }}"
    );
    glslang("comp", &["--target-env", "vulkan1.3", "-g"], &source)
}

pub fn on(device: &str) -> Options {
    Options::new().device(device::open(device).unwrap())
}

/// What a buffer that starts as 0 to 7 holds after a launch.
pub fn run(binary: &[u32], groups: usize, options: &Options) -> spirula::Result<[u32; 8]> {
    let mut words = std::array::from_fn(|at| at as u32);
    Kernels::from_spirv("shader", binary, options)?.get("main")?.launch(groups, (&mut words,))?;
    Ok(words)
}

#[track_caller]
pub fn assert_gives(binary: &[u32], groups: usize, expected: [u32; 8]) {
    for binary in [binary, &round_trip(binary)] {
        for options in [on("interpreter"), on("cpu"), on("cpu").optimization(0)] {
            assert_eq!(run(binary, groups, &options).unwrap(), expected);
        }
    }
}

/// The message of each finding.
fn findings(binary: &[u32], groups: usize) -> Vec<String> {
    let first = run(binary, groups, &on("interpreter")).unwrap_err();
    std::iter::once(first.clone()).chain(first.others()).map(|it| it.message().into()).collect()
}

fn assemble(declarations: &str, globals: &str, body: &str) -> Vec<u32> {
    let text = format!(
        r#"OpCapability Shader
        {declarations}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %d %id
        OpExecutionMode %main LocalSize 8 1 1
        OpDecorate %id BuiltIn LocalInvocationIndex
        OpDecorate %array ArrayStride 4
        OpDecorate %D Block
        OpDecorate %start Offset 0
        OpDecorate %bound DescriptorSet 0
        OpDecorate %bound Binding 0
        %start = OpDecorationGroup
        %bound = OpDecorationGroup
        OpGroupMemberDecorate %start %D 0
        OpGroupDecorate %bound %d
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %signature = OpTypeFunction %void
        %array = OpTypeRuntimeArray %uint
        %D = OpTypeStruct %array
        %to_D = OpTypePointer StorageBuffer %D
        %to_word = OpTypePointer StorageBuffer %uint
        %to_id = OpTypePointer Input %uint
        %d = OpVariable %to_D StorageBuffer
        %id = OpVariable %to_id Input
        %zero = OpConstant %uint 0
        %one = OpConstant %uint 1
        %five = OpConstant %uint 5
        {globals}
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %t = OpLoad %uint %id
        %own = OpAccessChain %to_word %d %zero %t
        {body}
        OpStore %own %result
        OpReturn
        OpFunctionEnd"#
    );
    through("spirv-as", &["--target-env", "vulkan1.3", "-", "-o"], text.as_bytes())
}

#[test]
fn a_subgroup_op_on_the_way_out_of_a_loop_runs_with_those_that_leave() {
    if !has("glslang") {
        return;
    }
    let leaving = |body: &str| shader("", &format!("for (uint trip = 0; trip < 9; trip++) {{ {body} }}"));
    for body in [
        "if (trip == t % 3) { d[t] = subgroupAdd(1u); break; }",
        "if (trip == t % 3) { d[t] = subgroupAdd(1u); return; }",
        "if (trip != t % 3) continue; d[t] = subgroupAdd(1u); break;",
        "for (;;) { if (trip != t % 3) break; d[t] = subgroupAdd(1u); return; }",
    ] {
        assert_gives(&leaving(body), 1, [3, 3, 2, 3, 3, 2, 3, 3]);
    }
    let after =
        "for (uint trip = 0; trip < t; trip++) if (subgroupAdd(0u) + trip == 5) return; d[t] = subgroupAdd(1u);";
    assert_gives(&shader("", after), 1, [6, 6, 6, 6, 6, 6, 6, 7]);
}

#[test]
fn unset_bits_do_no_harm_once_they_are_replaced() {
    if !has("glslang") {
        return;
    }
    for main in [
        "uint w; for (int i = 0; i < 4; i++) w = w << 8 | (i == 3 ? t + 1 : 0); d[t] = w;",
        "uint w; w = bitfieldInsert(w, t + 1, 0, 16); d[t] = w & 0xFFFF;",
        "uint w[40]; for (int i = 0; i < 2; i++) w[t] = w[t] * 65536 + i * (t + 1); d[t] = w[t];",
        "d[t] = (uint(-1e20 * d[t]) << 16) % 65536 + t + 1;",
        "uint a[8]; for (uint i = 0; i <= t; i++) a[i] = i + 1; uint b[8] = a; d[t] = b[t];",
    ] {
        assert_gives(&shader("", main), 1, [1, 2, 3, 4, 5, 6, 7, 8]);
    }
}

#[test]
fn a_result_that_depends_on_unset_bits_is_found() {
    if !["glslang", "spirv-opt"].into_iter().all(has) {
        return;
    }
    let sum = shader("", "uint sum; sum += d[t]; d[t] = sum;");
    for (binary, use_) in [
        (through("spirv-opt", &["--ssa-rewrite", "-", "-o"], &spirv::to_bytes(&sum)), "a buffer"),
        (sum, "a buffer"),
        (shader("", "uint w; for (int i = 0; i < 3; i++) w = w << 8 | t; d[t] = w;"), "a buffer"),
        (shader("shared uint s[8];", "if (s[t] > 3) d[t] = 0;"), "a branch"),
        (shader("", "d[uint(-1.0 - d[t])] = 0;"), "an address"),
    ] {
        let found = findings(&binary, 1);
        assert!(found.len() == 1 && found[0].starts_with(&format!("an undefined value reaches {use_}")), "{found:?}");
    }
}

#[test]
fn a_round_trip_keeps_the_constants_that_size_arrays() {
    if !["glslang", "spirv-val"].into_iter().all(has) {
        return;
    }
    let sizes = "layout(constant_id = 0) const uint N = 1; const uvec2 BOTH = uvec2(N, N + 1) * 2;
        shared uint s[BOTH.x > 4 ? BOTH.y : N];";
    let mut binary = round_trip(&shader(sizes, "s[t] = t; barrier(); d[t] = s[7 - t] + s.length();"));
    spirv::specialize(&mut binary, &[(0, "4")]).unwrap();
    assert_valid("the round trip", &binary);
    assert_gives(&binary, 1, [17, 16, 15, 14, 13, 12, 11, 10]);
}

#[test]
fn a_round_trip_keeps_the_constants_that_size_clusters_and_matrices() {
    if !["glslang", "spirv-as", "spirv-val"].into_iter().all(has) {
        return;
    }
    let mut binary = round_trip(&assemble(
        "OpCapability GroupNonUniformClustered",
        "OpDecorate %n SpecId 0\n%lanes = OpConstant %uint 3\n%n = OpSpecConstant %uint 1\n%size = OpSpecConstantOp %uint IAdd %n %n",
        "%result = OpGroupNonUniformIAdd %uint %lanes ClusteredReduce %t %size",
    ));
    spirv::specialize(&mut binary, &[(0, "2")]).unwrap();
    assert_gives(&binary, 1, [6, 6, 6, 6, 22, 22, 22, 22]);

    let constant = "#extension GL_KHR_cooperative_matrix : enable
        #pragma use_vulkan_memory_model
        layout(constant_id = 0) const uint N = 1;
        const uint ROWS = N * 8;";
    let store = "coopMatStore(coopmat<uint, gl_ScopeSubgroup, ROWS, 16, gl_MatrixUseAccumulator>(1), d, 0, 16, 0);";
    let mut binary = round_trip(&shader(constant, store));
    spirv::specialize(&mut binary, &[(0, "4")]).unwrap();
    assert_valid("the round trip", &binary);
    let text = spirv::deserialize(&binary, &Default::default()).unwrap().to_string();
    assert!(text.contains("coopmatrix<32x16xi32, Subgroup, MatrixAcc, rows=@"), "{text}");
}

#[test]
fn blocks_of_workgroup_memory_alias() {
    if has("glslang") {
        let blocks = "shared Words { uint words[9]; }; shared Reals { layout(offset = 4) float reals[8]; };";
        let binary = shader(blocks, "reals[t] = uintBitsToFloat(0x40000000 + t); barrier(); d[t] = words[8 - t] & 7;");
        assert_gives(&binary, 1, [7, 6, 5, 4, 3, 2, 1, 0]);
    }
}

#[test]
fn instructions_that_mlir_lacks_are_read_and_run() {
    if !["glslang", "spirv-as"].into_iter().all(has) {
        return;
    }
    assert_gives(&shader("", "assumeEXT(t < 8); d[t] = expectEXT(t, 0u) + 1;"), 1, [1, 2, 3, 4, 5, 6, 7, 8]);
    let choice = "%result = OpSelect %uint %holds %one %zero";
    for (capability, vote, expected) in [
        ("QuadControlKHR", "OpGroupNonUniformQuadAllKHR", [1, 1, 1, 1, 0, 0, 0, 0]),
        ("QuadControlKHR", "OpGroupNonUniformQuadAnyKHR", [1; 8]),
        ("SubgroupVoteKHR", "OpSubgroupAllKHR", [0; 8]),
        ("SubgroupVoteKHR", "OpSubgroupAnyKHR", [1; 8]),
        ("SubgroupVoteKHR", "OpSubgroupAllEqualKHR", [0; 8]),
    ] {
        let body = format!("%low = OpULessThan %bool %t %five\n%holds = {vote} %bool %low\n{choice}");
        assert_gives(&assemble(&format!("OpCapability {capability}"), "", &body), 1, expected);
    }
    let sum = "%two = OpIAdd %uint %one %one\n%result = OpGroupIAddNonUniformAMD %uint %lanes InclusiveScan %two";
    assert_gives(&assemble("OpCapability Groups", "%lanes = OpConstant %uint 3", sum), 1, [2, 4, 6, 8, 10, 12, 14, 16]);
    let ballot = "OpCapability SubgroupBallotKHR";
    assert_gives(&assemble(ballot, "", "%result = OpSubgroupReadInvocationKHR %uint %t %five"), 1, [5; 8]);
    assert_gives(&assemble(ballot, "", "%result = OpSubgroupFirstInvocationKHR %uint %t"), 1, [0; 8]);
    let pointers = "%sixth = OpAccessChain %to_word %d %zero %five\n%holds = OpPtrEqual %bool %own %sixth";
    assert_gives(&assemble("", "", &format!("{pointers}\n{choice}")), 1, [0, 0, 0, 0, 0, 1, 0, 0]);
    let dot = "%dot = OpUDot %short %t %five PackedVectorFormat4x8Bit\n%result = OpUConvert %uint %dot";
    let binary = assemble("OpCapability Int16\nOpCapability DotProduct", "%short = OpTypeInt 16 0", dot);
    assert_gives(&binary, 1, [0, 5, 10, 15, 20, 25, 30, 35]);
}

#[test]
fn a_subgroup_barrier_orders_the_lanes_that_reach_it() {
    if has("glslang") {
        let exchange = |barrier: &str| shader("shared uint s[8];", &format!("s[t] = t; {barrier} d[t] = s[t ^ 4];"));
        assert_gives(&exchange("subgroupBarrier();"), 1, [4, 5, 6, 7, 0, 1, 2, 3]);
        let found = findings(&exchange("if (t < 4) subgroupBarrier(); else subgroupBarrier();"), 1);
        assert!(found[0].starts_with("data race"), "{found:?}");
    }
}

#[test]
fn release_and_acquire_order_workgroups() {
    if !has("glslang") {
        return;
    }
    // The last workgroup to count itself adds up what all have written.
    let last_adds = |release: &str, order: &str, acquire: &str| {
        let main = format!(
            "if (t == 1) d[gl_WorkGroupID.x + 1] = 10; {release} barrier();
            if (t == 0) is_last = atomicAdd(d[0], 1u {order}) == 2;
            barrier(); {acquire}
            if (t == 2 && is_last) d[7] = d[1] + d[2] + d[3];"
        );
        shader("shared bool is_last;", &main)
    };
    let (fence, both) =
        ("memoryBarrierBuffer();", ", gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease");
    for binary in [last_adds(fence, "", fence), last_adds("", both, "")] {
        assert_gives(&binary, 3, [3, 10, 10, 10, 4, 5, 6, 30]);
    }
    for binary in [last_adds("", "", fence), last_adds(fence, "", ""), last_adds("groupMemoryBarrier();", "", fence)] {
        assert!(findings(&binary, 3)[0].starts_with("data race"));
    }
}

#[test]
fn the_interpreter_goes_on_after_a_race_and_lists_each_site_once() {
    if has("glslang") {
        let found = findings(&shader("", "d[0] = 1;\n d[1] = t;\n d[8] = 0;"), 2);
        assert!(found[0].starts_with("index 8 is out of bounds") && found.len() == 1, "{found:?}");
        let found = findings(&shader("", "d[0] = 1;\n d[1] = t;\n if (t == 7) d[8] = 0;"), 2);
        let [same, different, last] = &found[..] else { panic!("{found:?}") };
        assert!(same.ends_with("writes, both with the same value") && different.ends_with("writes"), "{found:?}");
        assert!(last.starts_with("index 8 is out of bounds"), "{found:?}");
    }
}
