// One module, so that the driver compiles and loads once. Each file has its launches in src/cuda/.

#include "attention.cuh"
#include "elementwise.cuh"
#include "halting.cuh"
#include "loss.cuh"
#include "matmul.cuh"
#include "mixture.cuh"
#include "norm.cuh"
#include "optimiser.cuh"
#include "route.cuh"
#include "transfer.cuh"
