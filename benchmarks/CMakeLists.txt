add_executable(bench_thread_state thread_state.cpp)
target_link_libraries(bench_thread_state PRIVATE samebits::samebits)

# It computes no result, so it does without samebits_options and lets the compiler make its FMAs.
add_executable(bench_peaks peaks.cpp)
target_compile_options(bench_peaks PRIVATE -O2 -ffp-contract=fast -Wall -Wextra)
target_link_libraries(bench_peaks PRIVATE Threads::Threads)
