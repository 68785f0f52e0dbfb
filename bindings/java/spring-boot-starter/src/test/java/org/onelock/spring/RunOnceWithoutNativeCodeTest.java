package org.onelock.spring;

class RunOnceWithoutNativeCodeTest extends RunOnceTest {
    @Override
    boolean nativeCode() {
        return false;
    }
}
