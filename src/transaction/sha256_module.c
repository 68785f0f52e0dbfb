#include "transaction/sha256_module.h"

#include "driver/driver.h"

__attribute__((visibility("default"))) const sha256_module onelock_sha256 = {DRIVER_ABI, sha256_of};
