#!/bin/sh
# The programs of Kafka's image that deploy/ and the manual run, told apart by the name that this file has.
set -eu
export CLASSPATH='/opt/kafka/libs/*'
java='java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1'

case $0 in
  */kafka-console-consumer.sh) exec $java org.apache.kafka.tools.consumer.ConsoleConsumer "$@" ;;
  */kafka-topics.sh) exec $java org.apache.kafka.tools.TopicCommand "$@" ;;
esac

# As in the official image, Kafka's own class turns KAFKA_* variables into settings and formats the
# storage, and there is a default cluster id.
cd /etc/kafka/docker
touch server.properties
echo 'Configuration: {Loggers: {Root: {level: INFO}, Logger: []}}' | tee log4j2.yaml >tools-log4j2.yaml
CLUSTER_ID=${CLUSTER_ID:-d2Vpci1zdGFuZC1pbi0wMQ} $java kafka.docker.KafkaDockerWrapper setup \
  --default-configs-dir . --mounted-configs-dir /mnt/shared/config \
  --final-configs-dir /opt/kafka/config || [ -f "$KAFKA_LOG_DIRS/meta.properties" ]
exec $java kafka.Kafka /opt/kafka/config/server.properties
