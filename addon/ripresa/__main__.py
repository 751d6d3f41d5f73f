from ripresa.cli.main import main

main(prog_name="ripresa")
