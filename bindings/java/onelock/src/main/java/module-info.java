/** Locks on business keys, on the store that you already run. Start with {@link org.onelock.Onelock}. */
@org.jspecify.annotations.NullMarked
module org.onelock {
    requires static org.jspecify;
    requires transitive java.sql;

    exports org.onelock;
}
