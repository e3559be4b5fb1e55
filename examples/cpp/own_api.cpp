// own_api MODEL ENGINE [TARGET]: builds an FP16 engine, saves it, loads it, and runs it on made-up inputs.

#include <ingot/ingot.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::fputs("usage: own_api MODEL ENGINE [TARGET]\n", stderr);
    return 2;
  }
  try {
    ingot::BuildOptions options;
    options.precision = ingot::Precision::kFp16;
    if (argc == 4) options.target = argv[3];
    ingot::build(argv[1], options).save(argv[2]);

    const ingot::Engine engine = ingot::Engine::load(argv[2]);
    ingot::Context context(engine);
    for (const auto& [name, tensor] : context.run(ingot::synthetic_inputs(engine))) {
      std::printf("%s: %ld values\n", name.c_str(), tensor.size());
    }
  } catch (const ingot::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
