# From the repository's root: docker build -f deploy/Dockerfile -t trajeval .
FROM python:3.13-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY . .
RUN python -m venv /opt/trajeval && TRAJEVAL_COMPILE=yes /opt/trajeval/bin/pip install --no-cache-dir -c constraints.txt ".[all]"

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home trajeval && install -d -o trajeval -m 700 /var/lib/trajeval /var/lib/trajeval-history
COPY --from=build /opt/trajeval /opt/trajeval
COPY deploy/trajeval /etc/trajeval
COPY otel_trajeval/demo/starter/policy.yaml /etc/trajeval/policy/policy.yaml
RUN mkdir /etc/trajeval/goldens
ENV PATH=/opt/trajeval/bin:$PATH
USER 10001
VOLUME /var/lib/trajeval
EXPOSE 4317 4318 8470 9464 13133
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:13133'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["trajeval"]
CMD ["serve", "--config", "/etc/trajeval/single.yaml"]
