// A plain cast is undefined for a float that is out of range.
template <class To, class From> static To spirula_to_integer(From from) {
  constexpr To least = std::numeric_limits<To>::min(), most = std::numeric_limits<To>::max();
  return from != from ? To(0) : from <= From(least) ? least : from >= From(most) ? most : To(from);
}
