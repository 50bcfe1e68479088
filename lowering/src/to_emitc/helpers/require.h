static void spirula_require(bool holds, const char* message) {
  if (holds) return;
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", message);
  std::exit(1);
}
