// The memory is zeroed, as C++ lets no program read what was never written.
template <class T> static T* spirula_allocate(size_t count, size_t alignment) {
  alignment = alignment < alignof(std::max_align_t) ? alignof(std::max_align_t) : alignment;
  size_t bytes = (count * sizeof(T) / alignment + 1) * alignment;
  void* memory = count < (SIZE_MAX - alignment) / sizeof(T) ? std::aligned_alloc(alignment, bytes) : nullptr;
  if (!memory) {
    std::fputs("error: out of memory\n", stderr);
    std::exit(1);
  }
  return static_cast<T*>(std::memset(memory, 0, bytes));
}
