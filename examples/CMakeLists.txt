add_executable(train_fashion train_fashion.cpp)
target_link_libraries(train_fashion PRIVATE samebits::samebits)
# Line tables give the ops in a trace their source lines.
target_compile_options(train_fashion PRIVATE -g1)

add_executable(starter starter.cpp)
target_link_libraries(starter PRIVATE samebits::samebits)
