package com.example.shop;

/** A request that would break a business rule. */
public class RefusedException extends RuntimeException {
    public RefusedException(String reason) {
        super(reason);
    }
}
