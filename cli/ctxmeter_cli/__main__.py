from ctxmeter_cli.main import main

main()
