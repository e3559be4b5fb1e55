find_package(Threads REQUIRED)
ingot_part(base USES Threads::Threads)
