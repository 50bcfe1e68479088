template <class Unsigned> static Unsigned spirula_count_ones(Unsigned bits) {
  Unsigned count = 0;
  for (; bits != 0; bits &= bits - 1) ++count;
  return count;
}
