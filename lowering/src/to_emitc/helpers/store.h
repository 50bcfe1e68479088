template <class T> static void spirula_store(T value, T* buffer, size_t index) {
  std::memcpy(reinterpret_cast<char*>(buffer) + index * sizeof value, &value, sizeof value);
}
