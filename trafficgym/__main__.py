from trafficgym.cli import main

main()
