#include <new>

#include "base/file.h"
#include "base/process.h"
#include "offload/ccompiler/ccompiler.h"
#include "offload/library.h"

namespace onefold::offload::ccompiler {

runtime::Runner load(const runtime::StoredRegion& region) {
  // The loader reads only files, and takes two with one path for the same library.
  const ScratchFolder folder;
  write_file(folder.file("region.so"), region.code);
  const Library library(folder.file("region.so"));
  return [library, entry = library.get<Entry>(kEntryName),
          constants = region.constants](const runtime::RegionCall& call) {
    std::vector<void*> tensors;
    for (const std::vector<Tensor>* list : {&call.inputs, &constants, &call.outputs}) {
      for (const Tensor& tensor : *list) tensors.push_back(tensor.bytes().mutable_data());
    }
    if (entry(tensors.data(), call.sizes.data()) != 0) throw std::bad_alloc();
  };
}

}  // namespace onefold::offload::ccompiler
