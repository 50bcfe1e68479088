template <class T> static T spirula_compare_exchange(T expected, T desired, T* buffer, size_t index) {
  T old;
  std::memcpy(&old, buffer + index, sizeof old);
  if (std::memcmp(&old, &expected, sizeof old) == 0) std::memcpy(buffer + index, &desired, sizeof old);
  return old;
}
