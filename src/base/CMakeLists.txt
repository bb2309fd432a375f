onefold_layer(base)
target_link_libraries(onefold_base PUBLIC fmt::fmt Threads::Threads)
