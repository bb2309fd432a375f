onefold_layer(loop USES sym scalar)
