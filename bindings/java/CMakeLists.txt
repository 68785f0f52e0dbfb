# The JNI library, and the native files that the jar carries. Maven builds the rest.
file(STRINGS pom.xml pom_version REGEX "^  <version>" LIMIT_COUNT 1)
if(NOT pom_version MATCHES ">${PROJECT_VERSION}<")
  message(FATAL_ERROR "bindings/java/pom.xml does not have onelock.h's version, ${PROJECT_VERSION}")
endif()

# FindJNI would also want the AWT library, which a headless JDK lacks.
find_program(JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin REQUIRED)
file(REAL_PATH ${JAVAC} jdk)
cmake_path(GET jdk PARENT_PATH jdk)
find_path(JNI_INCLUDE jni.h HINTS ${jdk}/../include REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(onelock_jni MODULE ${sources})
target_include_directories(onelock_jni SYSTEM PRIVATE ${JNI_INCLUDE} ${JNI_INCLUDE}/linux)
target_link_libraries(onelock_jni PRIVATE onelock)
set_target_properties(onelock_jni PROPERTIES OUTPUT_NAME onelock-jni BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH "$ORIGIN")
install(TARGETS onelock_jni DESTINATION ${CMAKE_INSTALL_LIBDIR})

add_custom_target(jar_resources ALL
  COMMAND ${CMAKE_COMMAND} -DFROM=${CMAKE_LIBRARY_OUTPUT_DIRECTORY} -DLIBRARY=$<TARGET_SONAME_FILE_NAME:onelock>
          -DDRIVERS=${ONELOCK_MODULE_DIRECTORY} -DSTRIP=${CMAKE_STRIP}
          -DTO=${PROJECT_BINARY_DIR}/jar-resources/org/onelock/internal/jni/linux-${CMAKE_SYSTEM_PROCESSOR}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/CopyNativeFiles.cmake)
add_dependencies(jar_resources onelock_jni)
