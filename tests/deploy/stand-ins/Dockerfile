# Stand-ins for the official images of Kafka and etcd, with the paths and users that deploy/ relies on.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS etcd
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends etcd-client etcd-server

FROM ${BASE_IMAGE} AS kafka
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends default-jre-headless \
 && useradd appuser \
 && install -d -o appuser /etc/kafka/docker /mnt/shared/config /opt/kafka/config /var/lib/kafka/data
COPY jars/ /opt/kafka/libs/
COPY --chmod=755 kafka.sh /opt/kafka/bin/kafka-console-consumer.sh
COPY --chmod=755 kafka.sh /opt/kafka/bin/kafka-topics.sh
COPY --chmod=755 kafka.sh /etc/kafka/docker/run
USER appuser
CMD ["/etc/kafka/docker/run"]
