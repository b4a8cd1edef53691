find_package(Threads REQUIRED)

# Everything but the Python bindings.
add_library(f2core_cpu OBJECT
  bit_operations.cpp
  blocked_product.cpp
  executor.cpp
  kernels.cpp
  product.cpp
  isa/portable.cpp)
set_target_properties(f2core_cpu PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(f2core_cpu PUBLIC . ${PROJECT_SOURCE_DIR}/cuda)
target_compile_options(f2core_cpu PRIVATE -Wall -Wextra)
target_link_libraries(f2core_cpu PUBLIC Threads::Threads)

nanobind_add_module(_native NOMINSIZE bindings.cpp)
target_link_libraries(_native PRIVATE f2core_cpu)
install(TARGETS _native LIBRARY DESTINATION f2core/cpu)
