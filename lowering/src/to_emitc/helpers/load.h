// A view of bytes may be unaligned, and may overlap a view of another type.
template <class T> static T spirula_load(const T* buffer, size_t index) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char*>(buffer) + index * sizeof value, sizeof value);
  return value;
}
