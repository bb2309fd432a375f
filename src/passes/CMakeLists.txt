onefold_layer(passes USES fusion pattern target)
