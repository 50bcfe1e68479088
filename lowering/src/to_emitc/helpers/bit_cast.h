template <class To, class From> static To spirula_bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}
