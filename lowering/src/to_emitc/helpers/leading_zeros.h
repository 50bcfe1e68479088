template <class Unsigned> static Unsigned spirula_leading_zeros(Unsigned bits) {
  Unsigned count = 8 * sizeof bits;
  for (; bits != 0; bits >>= 1) --count;
  return count;
}
