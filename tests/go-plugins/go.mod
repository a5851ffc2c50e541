module berth.dev/tests/go-plugins

go 1.26

require berth.dev/sdk v0.0.0

replace berth.dev/sdk => ../../sdk-go
