package org.onelock.spring;

import java.util.function.Supplier;
import org.onelock.Onelock;

/** The beans and settings that locked calls use. */
record Services(Onelock store, OnelockProperties properties, Observers observers, Supplier<Json> json,
        EarlyReads earlyReads) {
}
