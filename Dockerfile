FROM python:3.12-slim AS server
# git lets workers check out the repositories that they measure.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --create-home perfdb \
    && install --directory --owner perfdb /data /run/perfdb
ENV PERFDB_DATA=/data PYTHONUNBUFFERED=1
WORKDIR /home/perfdb
USER perfdb

FROM server AS worker
USER root
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[torch]"
USER perfdb
