package org.onelock.spring;

class WithLockWithoutNativeCodeTest extends WithLockTest {
    @Override
    boolean nativeCode() {
        return false;
    }
}
