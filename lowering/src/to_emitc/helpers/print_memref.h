template <class T>
static void spirula_print_rows(const T* at, size_t dim, size_t rank, const ptrdiff_t* sizes, const ptrdiff_t* strides) {
  if (dim == rank) {
    std::cout << *at;
    return;
  }
  std::cout << "[";
  for (ptrdiff_t row = 0; row < sizes[dim]; ++row) {
    if (row > 0) std::cout << (dim + 1 < rank ? ", \n" : ", ") << std::string(dim + 1, ' ');
    spirula_print_rows(at + row * strides[dim], dim + 1, rank, sizes, strides);
  }
  std::cout << "]";
}
template <class T, class... Layout>
static void spirula_print_memref(const T* buffer, size_t offset, size_t rank, Layout... layout) {
  const ptrdiff_t sizes[] = {ptrdiff_t(layout)...}, *strides = sizes + sizeof...(layout) / 2;
  std::cout << "Unranked Memref base@ = " << static_cast<const void*>(buffer) << " rank = " << rank
            << " offset = " << ptrdiff_t(offset);
  for (const ptrdiff_t* numbers : {&sizes[0], strides}) {
    std::cout << (numbers == strides ? " strides = [" : " sizes = [");
    for (size_t dim = 0; dim < rank; ++dim) std::cout << (dim > 0 ? ", " : "") << numbers[dim];
    std::cout << "]";
  }
  std::cout << " data = \n" << (rank == 0 ? "[" : "");
  spirula_print_rows(buffer + offset, 0, rank, sizes, strides);
  std::cout << (rank == 0 ? "]" : "") << std::endl;
}
