/** Runs work under one client's lock on one key. An annotation can do only this. */
interface CriticalSection {
    void run(Runnable work) throws Exception;
}
