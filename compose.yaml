# LocalStack, for the deployed tests. See docs/localstack.md.
services:
  localstack:
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:latest}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:-}
      # The functions ask for arm64, and their bundles run on any processor.
      LAMBDA_IGNORE_ARCHITECTURE: 1
      # Queue URLs that name no host of their own.
      SQS_ENDPOINT_STRATEGY: dynamic
      KINESIS_LATENCY: 0
      DISABLE_EVENTS: 1
    volumes:
      # LocalStack runs each function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
