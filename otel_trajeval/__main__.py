from otel_trajeval.cli import main

main()
