add_executable(train_fashion train_fashion.cpp)
target_link_libraries(train_fashion PRIVATE samebits::samebits)
