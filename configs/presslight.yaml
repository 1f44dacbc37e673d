# python train.py configs/presslight.yaml
agent: presslight
scenario: grid-2x2
minutes: 2
slots: 64
