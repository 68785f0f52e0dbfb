/** One client's lock on one key. */
interface Mutex extends CriticalSection {
    boolean tryLock() throws Exception;

    void lock() throws Exception;

    void unlock() throws Exception;

    @Override
    default void run(Runnable work) throws Exception {
        lock();
        work.run();
        unlock();
    }
}
