/* Campaigning for a key, and watching who leads. Their callbacks run on the Java thread that made the call.
 */
#include "support.h"

#include <onelock/leader.h>

typedef struct receiver {
    JNIEnv *env;
    jobject object;
    jmethodID receive;
    onelock_canceller *canceller;
} receiver;

static bool find_receiver(JNIEnv *env, jobject object, jlong canceller, receiver *found)
{
    jmethodID receive = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, object), "receive", "([B)V");
    *found = (receiver){env, object, receive, pointer(canceller)};
    return receive;
}

/* An exception ends the call, which then throws it. */
static void send(receiver *receiver, writer *out)
{
    JNIEnv *env = receiver->env;
    jthrowable earlier = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    jbyteArray values = writer_finish(env, out, NULL);
    /* Without memory for the values Java gets null, because it must still learn that a term has ended. */
    (*env)->ExceptionClear(env);
    (*env)->CallVoidMethod(env, receiver->object, receiver->receive, values);
    (*env)->DeleteLocalRef(env, values);
    if (earlier) {
        (*env)->ExceptionClear(env);
        (*env)->Throw(env, earlier);
    }
    if ((*env)->ExceptionCheck(env)) {
        onelock_cancel(receiver->canceller);
    }
}

static void send_elected(const onelock_lock *lock, void *receiver)
{
    writer out;
    writer_begin(&out);
    write_number(&out, address(lock));
    send(receiver, &out);
}

static void send_deposed(const onelock_error *why, void *receiver)
{
    writer out;
    writer_begin(&out);
    write_number(&out, 0);
    write_error(&out, why);
    send(receiver, &out);
}

METHOD(void, NativeCampaign, campaign, jlong store, jbyteArray key_bytes, jbyteArray label_bytes,
       jlong canceller)
{
    TEXT(key);
    TEXT(label);
    receiver receiver;
    onelock_error error;
    if (text_read(env, key_bytes, &key) && text_read(env, label_bytes, &label) &&
        find_receiver(env, self, canceller, &receiver)) {
        onelock_campaign(pointer(store), key.bytes,
                         ONELOCK_CAMPAIGN_OPTIONS(.label = label.bytes, .canceller = receiver.canceller,
                                                  .on_elected = send_elected, .on_deposed = send_deposed,
                                                  .data = &receiver),
                         &error);
        check(env, &error);
    }
}

static void send_leader(const onelock_info *leader, void *receiver)
{
    writer out;
    writer_begin(&out);
    write_info(&out, leader);
    send(receiver, &out);
}

METHOD(void, NativeLeaderWatch, watch, jlong store, jbyteArray key_bytes, jlong canceller)
{
    TEXT(key);
    receiver receiver;
    onelock_error error;
    if (text_read(env, key_bytes, &key) && find_receiver(env, self, canceller, &receiver)) {
        onelock_watch_leader(pointer(store), key.bytes, 0, receiver.canceller, send_leader, &receiver,
                             &error);
        check(env, &error);
    }
}
