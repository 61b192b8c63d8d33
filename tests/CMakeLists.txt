# Tests that cross folders. The end-to-end ones are in Python, and drive the `weir` binary.

set(WEIR_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest and confluent_kafka")
set(kafka_folder ${PROJECT_BINARY_DIR}/kafka)
set(skipped 77)

add_test(NAME kafka.start
         COMMAND ${WEIR_PYTHON} ${PROJECT_SOURCE_DIR}/scripts/kafka start ${kafka_folder})
add_test(NAME kafka.stop
         COMMAND ${WEIR_PYTHON} ${PROJECT_SOURCE_DIR}/scripts/kafka stop ${kafka_folder})
set_tests_properties(kafka.start PROPERTIES FIXTURES_SETUP kafka SKIP_RETURN_CODE ${skipped})
set_tests_properties(kafka.stop PROPERTIES FIXTURES_CLEANUP kafka)

# Each FOLDER/NAME_test.py is one test, FOLDER.NAME. Those that need Kafka share one broker.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
foreach(file ${files})
  string(REPLACE "_test.py" "" name ${file})
  string(REPLACE "/" "." name ${name})
  add_test(NAME ${name}
           COMMAND ${WEIR_PYTHON} -m pytest --verbose tests/${file}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "TEST_WEIR=${PROJECT_BINARY_DIR}/weir;TEST_KAFKA_FOLDER=${kafka_folder}"
    SKIP_RETURN_CODE ${skipped}
    TIMEOUT 900)
  if(file MATCHES "^kafka/|^project/docs|^fixtures/kinds")
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED kafka)
  endif()
endforeach()

add_subdirectory(fuzz)
add_subdirectory(conformance)
add_subdirectory(plugins)
add_subdirectory(simulation)
add_subdirectory(windows)
