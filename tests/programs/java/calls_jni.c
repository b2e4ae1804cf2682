/* The native method of Calls.java. */
#include <jni.h>

__attribute__((noinline)) static jlong call_back(JNIEnv *env, jclass class, jlong x)
{
    static jmethodID method;
    if (!method)
        method = (*env)->GetStaticMethodID(env, class, "back4", "(J)J");
    return (*env)->CallStaticLongMethod(env, class, method, x) + 1;
}

JNIEXPORT jlong JNICALL Java_Calls_native3(JNIEnv *env, jclass class, jlong x)
{
    return (x & 0x700 ? x : call_back(env, class, x)) + 1;
}
