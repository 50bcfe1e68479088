//! Cooperative matrices: in shaders that run on the CPU, and in what tensor programs compile to.

use spirula::{Kernels, Options};

use crate::shader_semantics::on;
use crate::shaders::{assert_valid, glslang};
use crate::support::has;

/// One workgroup of 64 threads, whose buffer is `d`.
fn shader(main: &str) -> Vec<u32> {
    let source = format!(
        "#version 450
        #extension GL_KHR_cooperative_matrix : enable
        #extension GL_KHR_memory_scope_semantics : enable
        #extension GL_KHR_shader_subgroup_basic : enable
        #extension GL_EXT_shader_explicit_arithmetic_types : enable
        #define Matrix(T, rows, columns, use) coopmat<T, gl_ScopeSubgroup, rows, columns, gl_MatrixUse ## use>
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer D {{ int d[]; }};
        shared f16vec2 halves[64];
        shared uvec4 words[8];
        void main() {{ uint t = gl_LocalInvocationID.x;\n{main} }}"
    );
    glslang("comp", &["--target-env", "vulkan1.3"], &source)
}

/// Checks the 8 by 8 matrix that a shader leaves at the start of its buffer, which starts as 0, 1, 2 and so on.
fn assert_leaves(binary: &[u32], expected: impl Fn(i32, i32) -> i32) {
    let expected = Vec::from_iter((0..64).map(|at| expected(at / 8, at % 8)));
    let sized = |options: Options| [4, 32, 64].map(|lanes| options.clone().subgroup_size(lanes).unwrap());
    for options in [on("cpu"), on("interpreter")].into_iter().flat_map(sized) {
        let mut words = Vec::from_iter(0..128);
        Kernels::from_spirv("shader", binary, &options)
            .unwrap()
            .get("main")
            .unwrap()
            .launch(1, (&mut words[..],))
            .unwrap();
        assert_eq!(words[..64], expected);
    }
}

#[test]
fn a_shader_multiplies_floats_with_subgroups_of_any_size() {
    if !has("glslang") {
        return;
    }
    let binary = shader(
        "halves[t] = f16vec2(d[2 * t] % 5, d[2 * t + 1] % 5);
        barrier();
        if (gl_SubgroupID != 0) return;
        Matrix(float16_t, 8, 16, A) a;
        Matrix(float16_t, 16, 8, B) b;
        coopMatLoad(a, halves, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(b, halves, 0, 8, gl_CooperativeMatrixLayoutColumnMajor);
        Matrix(float, 8, 8, Accumulator) sums[2];
        sums[1] = Matrix(float, 8, 8, Accumulator)(1);
        for (int i = 0; i < 2; i++) sums[i] = coopMatMulAdd(a, b, sums[1]) * float(i + 1);
        for (int i = 0; i < sums[0].length(); i++) sums[0][i] += 100;
        coopMatStore(Matrix(int, 8, 8, Accumulator)(sums[0] + sums[1]), d, 0, 8, gl_CooperativeMatrixLayoutRowMajor);",
    );
    let product = |row, column| (0..16).map(|k| (row * 16 + k) % 5 * ((column * 16 + k) % 5)).sum::<i32>();
    assert_leaves(&binary, |row, column| 3 * (product(row, column) + 1) + 100);
}

#[test]
fn a_shader_multiplies_bytes_that_lie_in_words_and_saturates() {
    if !has("glslang") {
        return;
    }
    let binary = shader(
        "if (t < 8) words[t] = uvec4(0x01010101u * (256 - 1 - t));
        barrier();
        if (gl_SubgroupID != 0) return;
        Matrix(int8_t, 8, 16, A) a;
        Matrix(int8_t, 16, 8, B) b;
        coopMatLoad(a, words, 0, 1, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(b, d, 0, 4, gl_CooperativeMatrixLayoutColumnMajor);
        Matrix(int, 8, 8, Accumulator) sums = Matrix(int, 8, 8, Accumulator)(-2147483647 + 200);
        sums = coopMatMulAdd(a, b, sums, gl_MatrixOperandsSaturatingAccumulation);
        coopMatStore(sums, d, 0, 8, gl_CooperativeMatrixLayoutColumnMajor);",
    );
    assert_leaves(&binary, |column, row| (i32::MIN + 201).saturating_sub((row + 1) * (16 * column + 6)));
}

#[test]
fn a_product_of_halves_compiles_to_the_matrices_that_its_target_lists() {
    let program = |product: &str| {
        format!(
            "module attributes {{spirv.target_env = #spirv.target_env<#spirv.vce<v1.5,
                 [Shader, Int64, Float16, StorageBuffer16BitAccess, GroupNonUniform, CooperativeMatrixKHR, VulkanMemoryModel],
                 [SPV_KHR_cooperative_matrix]>,
               #spirv.resource_limits<cooperative_matrix_properties_khr = [#spirv.coop_matrix_props_khr<{product},
                 m_size = 16, n_size = 16, k_size = 16, c_type = f32, result_type = f32, acc_sat = false, scope = <Subgroup>>]>>}} {{
               func.func @product(%a: tensor<?x70xf16>, %b: tensor<70x40xf16>, %c: tensor<?x40xf32>) -> tensor<?x40xf32> {{
                 %d = linalg.matmul ins(%a, %b : tensor<?x70xf16>, tensor<70x40xf16>) outs(%c : tensor<?x40xf32>) -> tensor<?x40xf32>
                 return %d : tensor<?x40xf32>
               }}
             }}"
        )
    };
    for (factors, has_matrices) in [("a_type = f16, b_type = f16", true), ("a_type = f32, b_type = f32", false)] {
        let words = spirula::compile(program(factors), &Default::default()).unwrap().words;
        let text = spirula::backend::spirv::deserialize(&words, &Default::default()).unwrap().to_string();
        assert_eq!(text.contains("spirv.KHR.CooperativeMatrixMulAdd"), has_matrices);
        if has("spirv-val") {
            assert_valid("the product", &words);
        }
    }
}

#[cfg(feature = "vulkan")]
#[test]
fn a_matrix_whose_last_row_lies_beyond_its_buffer_is_a_fault() {
    if !has("vulkan") {
        return;
    }
    let text = r#"func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %a = memref.alloc() : memref<8x8xf16>
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
        %m = gpu.subgroup_mma_load_matrix %a[%c1, %c0] {leadDimension = 8 : index} : memref<8x8xf16> -> !gpu.mma_matrix<8x8xf16, "COp">
        gpu.subgroup_mma_store_matrix %m, %a[%c0, %c0] {leadDimension = 8 : index} : !gpu.mma_matrix<8x8xf16, "COp">, memref<8x8xf16>
        gpu.terminator
      }
      return
    }"#;
    let engine = spirula::Engine::new(spirula::parse(text).unwrap(), &on("vulkan")).unwrap();
    let error = engine.function::<(), ()>("main").unwrap().call(()).unwrap_err();
    assert!(
        error.message().contains("out of bounds") && error.to_string().contains("subgroup_mma_load_matrix"),
        "{error}"
    );
}
